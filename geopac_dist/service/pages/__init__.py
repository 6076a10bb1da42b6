"""The routes for browsers, and their templates."""
