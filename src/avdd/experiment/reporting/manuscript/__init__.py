"""Tables, a methods paragraph and a bibliography for a paper."""
