"""Other tools' results, as runs: `decoding` a file, reading one of the `formats`, and `building` its runs."""
