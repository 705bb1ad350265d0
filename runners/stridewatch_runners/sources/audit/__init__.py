"""The source `audit:MODULE:CALLABLE`: every aten operator that a library overrides, on torch's own samples."""
