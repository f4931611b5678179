"""The standard problems. Each function here builds the env of one `OTS/` id.

`instance_seed` fixes a random problem. Other keywords go to `TabularEnv`.
"""
