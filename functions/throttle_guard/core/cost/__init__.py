"""What changes cost, what the budgets allow, and which course is the cheapest."""
