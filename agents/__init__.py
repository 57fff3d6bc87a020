"""Networks, action heads, rule-based agents, the pair and its learners."""
