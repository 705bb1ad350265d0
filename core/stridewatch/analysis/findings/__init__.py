"""From a run and its baseline to findings and a verdict."""
