"""From files to typed tables, and their aggregation. Nothing here knows of an outcome."""
