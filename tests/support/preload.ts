import { afterAll, setDefaultTimeout } from "bun:test";
import { throwIfAnyNeverFired } from "./fired.ts";

// Tests wait on a real Nomad, often on a busy machine. This limit is for hangs, not for slowness.
setDefaultTimeout(240_000);

// Not after each test: those that run at the same time may still be waiting for their faults.
afterAll(throwIfAnyNeverFired);
