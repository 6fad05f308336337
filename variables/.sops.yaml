# The demo's key, from DEMO-ONLY.agekey.
creation_rules:
  - age: age1w4lhjxl4sc3kjr76l3pfyymazacaf8x5t5jh7aum3vzclsuu4fusksyyef
