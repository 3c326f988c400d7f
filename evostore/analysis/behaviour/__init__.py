"""How runs behaved: measures for each generation, and their aggregates over seeds."""
