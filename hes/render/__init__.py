"""Results as HTML, Markdown, SVG, DOT, Mermaid and plain text. Everything here returns strings, and writes nothing."""
