import { setDefaultTimeout } from "bun:test";

// Tests wait on a real Nomad, often on a busy machine. This limit is for hangs, not for slowness.
setDefaultTimeout(240_000);
