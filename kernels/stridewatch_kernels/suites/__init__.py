"""The built-in suites. Each is one file, written as a user's would be."""
