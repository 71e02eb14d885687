"""The remedies. Each proposes changes, and `search` keeps those that pay."""
