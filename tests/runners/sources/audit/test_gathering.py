"""What is made of OpInfo's own samples."""

from stridewatch_runners.sources.audit import shelf


def test_samples_reach_past_what_opinfo_calls(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(shelf, "_folder", shelf._folder.__wrapped__)
    found = shelf.samples_of(["native_layer_norm_backward", "kthvalue", "logical_and_"])
    norms = [sample.arguments for sample in found["native_layer_norm_backward"].chosen]
    assert (2, 2) in [norm["input"].shape[: -len(norm["normalized_shape"])] for norm in norms]
    # Its kernel resizes the outputs of another overload.
    assert found["kthvalue"].chosen[0].telling
    assert set(found["logical_and_"].chosen[0].arguments["self"].values.flat) == {0, 1}
