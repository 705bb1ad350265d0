"""Takes models from `capture` to `tax` on a GPU, and holds the result to the profiler's time for a step.

    python benchmarks/model_tax.py [mixer_b16_224 vit_base_patch16_224 gpt2 gpt2_padded]

It needs timm and transformers, and downloads nothing: the weights are random. Any other name is taken for timm's.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STEPS = 10
MOST_SLOWDOWN, MOST_ERROR, MOST_SECONDS = 3.0, 0.15, 120


def training_step(name):
    """A function that runs one bfloat16 step, forward and backward."""
    import torch

    if name.startswith("gpt2"):
        from transformers import GPT2Config, GPT2LMHeadModel

        model = (
            GPT2LMHeadModel(GPT2Config(n_layer=4, vocab_size=50304 if name == "gpt2_padded" else 50257))
            .to(torch.bfloat16)
            .cuda()
        )
        tokens = torch.randint(50257, (16, 1024)).cuda()
        return lambda: (model.zero_grad(), model(tokens, labels=tokens).loss.backward())
    import timm

    model = timm.create_model(name).to(torch.bfloat16).cuda()
    images, labels = torch.randn(64, 3, 224, 224).bfloat16().cuda(), torch.randint(1000, (64,)).cuda()
    return lambda: (model.zero_grad(), torch.nn.functional.cross_entropy(model(images), labels).backward())


def train(step, profiled):
    import torch

    walls = []
    for _ in range(STEPS):
        began = time.perf_counter()
        step()
        torch.cuda.synchronize()
        walls.append(time.perf_counter() - began)
    figures = {"wall_us": statistics.median(walls) * 1e6}
    if profiled:
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            step()
            torch.cuda.synchronize()
        figures["device_us"] = sum(event.self_device_time_total for event in profile.key_averages())
    print(json.dumps(figures))


def output_of(*command):
    return subprocess.run([sys.executable, *command], check=True, stdout=subprocess.PIPE, text=True).stdout


def judge(name, folder):
    calls, run, program = folder / f"{name}.json", folder / f"{name}-run.json", [__file__, name, "--train"]
    plain = json.loads(output_of(*program, "profiled"))
    began = time.monotonic()
    captured = json.loads(
        output_of("-m", "stridewatch", "capture", "--out", calls, "--", sys.executable, *program, "plain")
    )
    output_of("-m", "stridewatch", "bench", calls, "--out", run)
    tax = json.loads(output_of("-m", "stridewatch", "tax", run, "--json"))
    seconds = time.monotonic() - began
    slowdown, replayed = captured["wall_us"] / plain["wall_us"], tax["total_us"] / STEPS / plain["device_us"]
    dearest = ", ".join(f"{item['op']} {item['lost_us'] / tax['total_us']:.1%}" for item in tax["items"][:4])
    print(f"{name}: tax {tax['lost_us'] / tax['total_us']:.1%} ({dearest})")
    print(f"  replayed over profiled {replayed:.2f}, a step under capture {slowdown:.2f}x, {seconds:.0f} s in all")
    return slowdown <= MOST_SLOWDOWN and abs(replayed - 1) <= MOST_ERROR and seconds <= MOST_SECONDS


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=["mixer_b16_224", "vit_base_patch16_224", "gpt2", "gpt2_padded"])
    parser.add_argument("--train", choices=["plain", "profiled"], help="Be the program that is captured.")
    options = parser.parse_args()
    if options.train:
        return train(training_step(options.models[0]), options.train == "profiled")
    with tempfile.TemporaryDirectory() as folder:
        held = [judge(name, Path(folder)) for name in options.models]
    return sys.exit(not all(held))


if __name__ == "__main__":
    main()
