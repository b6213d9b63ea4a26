"""The rules. Each is a pure function from a `Case` to its hits; `diagnosis` lists them."""
