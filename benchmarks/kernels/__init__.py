"""The kernels against a device copy, torch eager and torch.compile. See docs/kernels.md."""
