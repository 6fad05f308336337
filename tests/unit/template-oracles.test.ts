// HLX_TEST_SEED draws other templates.
import { expect, test } from "bun:test";
import {
  GO_GRAMMAR,
  GO_TEMPLATE,
  GO_VARIABLES,
  inPackSyntax,
  PACK_GRAMMAR,
  PACK_VARIABLES,
} from "../support/oracles/go-grammar.ts";
import { generate } from "../support/oracles/grammar.ts";
import {
  disagreements,
  type Outputs,
  renderLevant,
  renderPack,
  renderPackWithGo,
  renderTerraform,
  renderWithGo,
  renderWithTofu,
} from "../support/oracles/run.ts";
import { TERRAFORM_GRAMMAR, TERRAFORM_TEMPLATE, TERRAFORM_VARIABLES } from "../support/oracles/terraform-grammar.ts";

const seed = Number(process.env.HLX_TEST_SEED ?? 1);
const TIMEOUT_MS = 300_000;

function expectAgreement(templates: string[], expected: Outputs, actual: Outputs) {
  expect(disagreements(templates, expected, actual).slice(0, 10)).toEqual([]);
  // Agreeing that every template fails would prove nothing, nor would never meeting one that does.
  const rendered = expected.filter((output) => output !== null).length / expected.length;
  expect(rendered).toBeWithin(0.6, 0.99);
}

test(
  "Go templates render byte for byte as with Go and Sprig, and fail where those fail",
  async () => {
    const templates = [
      ...generate(GO_GRAMMAR, "[[ <any> ]]", { seed, count: 6000, depth: 3 }),
      ...generate(GO_GRAMMAR, GO_TEMPLATE, { seed, count: 4000, depth: 4 }),
    ];
    expectAgreement(templates, await renderWithGo(templates, GO_VARIABLES), renderLevant(templates, GO_VARIABLES));
  },
  TIMEOUT_MS,
);

test(
  "a pack's typed variables reach its templates as they do through Go's HCL",
  async () => {
    const templates = generate(PACK_GRAMMAR, "[[ $v := 0 ]]<body>", { seed, count: 1500, depth: 4 }).map(inPackSyntax);
    const expected = await renderPackWithGo(templates, PACK_VARIABLES);
    expectAgreement(templates, expected, renderPack(templates, PACK_VARIABLES));
  },
  TIMEOUT_MS,
);

test(
  "Terraform templates render as with OpenTofu's templatefile, and fail where that fails",
  async () => {
    const templates = [
      ...generate(TERRAFORM_GRAMMAR, "=${jsonencode(<any>)}", { seed, count: 1500, depth: 4 }),
      ...generate(TERRAFORM_GRAMMAR, TERRAFORM_TEMPLATE, { seed, count: 1500, depth: 4 }),
    ];
    const expected = await renderWithTofu(templates, TERRAFORM_VARIABLES);
    expectAgreement(templates, expected, renderTerraform(templates, TERRAFORM_VARIABLES));
  },
  TIMEOUT_MS,
);
