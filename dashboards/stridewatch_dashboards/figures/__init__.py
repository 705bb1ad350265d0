"""Plotly figures as plain dicts, which build far quicker than graph objects. Tests validate them."""
