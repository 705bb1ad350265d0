"""From bytes to text, JSON, tables, numbers and dates, however a file was saved. Every format reads through these."""
