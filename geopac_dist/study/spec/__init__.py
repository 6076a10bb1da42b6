"""A spec: its keys, their checks, and reading one from TOML or a dict."""
