"""The engine: it schedules tasks, gates side effects, keeps budgets and merges results."""
