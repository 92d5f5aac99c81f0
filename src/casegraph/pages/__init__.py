"""HTML: the templates, styles and charts that the console and the saved pages share."""
