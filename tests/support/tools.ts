export { type Tool, tool } from "../../scripts/tools.ts";
