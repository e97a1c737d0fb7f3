"""Tables, text, figures, pages and saved results."""
