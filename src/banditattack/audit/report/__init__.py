"""Render an audit's findings as text, as JSON data and as an HTML page."""
