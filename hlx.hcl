# The example that `npm run demo` applies.
name    = "demo"
include = ["jobs", "variables"]

# The example delivers a token to show how that works, although the job's own identity would do.
silence = ["workload-identity"]
