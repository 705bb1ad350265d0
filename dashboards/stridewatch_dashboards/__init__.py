"""Server-rendered pages and Plotly figures."""
