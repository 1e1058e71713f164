"""The default search: any graph, chordal or not, with a probability for each link."""
