from tests.service.in_process import new_pipeline, pipeline  # noqa: F401
