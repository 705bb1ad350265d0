"""The Triton code, and how it is launched. Not a public interface."""
