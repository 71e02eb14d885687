"""Looking inside a model as it runs: traces, breakpoints, explanations and extracts."""
