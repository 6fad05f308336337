greeting: Hello from hlx.
