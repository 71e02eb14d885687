"""Plans a model's arena, and shows the plan."""
