"""Statistics on rated reviews: means, drivers, trends, segments and themes. Each analysis returns a table."""
