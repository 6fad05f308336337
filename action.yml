name: hlx plan
description: Show in a pull request what it would change in a Nomad cluster.
branding:
  icon: git-pull-request
  color: green

inputs:
  nomad-addr:
    description: Nomad's address. The token is sent nowhere else.
    required: true
  nomad-token:
    description: A token with the policy that `hlx token policy plan` prints.
    default: ""
  dir:
    description: The folder to plan.
    default: "."
  env:
    description: An env block of hlx.hcl.
    default: ""
  allow-env:
    description: A glob for the environment variables that templates may read.
    default: ""
  out:
    description: Save the plan to this file, for `hlx apply --plan`.
    default: ""
  ssh:
    description: SSH hops to reach Nomad through. The branch's own ssh block is never used.
    default: none
  github-token:
    description: Posts the comment. Leave it empty for no comment.
    default: ${{ github.token }}
  hlx:
    description: The path of an hlx to use. By default the action builds its own version.
    default: ""

outputs:
  changes:
    description: How many changes the plan has.
    value: ${{ steps.plan.outputs.changes }}

runs:
  using: composite
  steps:
    - name: Build hlx
      if: inputs.hlx == ''
      shell: bash
      working-directory: ${{ github.action_path }}
      run: npm run build

    - name: Plan
      id: plan
      shell: bash
      env:
        HLX: ${{ inputs.hlx }}
        HLX_DIR: ${{ inputs.dir }}
        HLX_ENV: ${{ inputs.env }}
        HLX_ALLOW_ENV: ${{ inputs.allow-env }}
        HLX_OUT: ${{ inputs.out }}
        HLX_SSH: ${{ inputs.ssh }}
        NOMAD_ADDR: ${{ inputs.nomad-addr }}
        NOMAD_TOKEN: ${{ inputs.nomad-token }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
      run: |
        # With no address, hlx would take the one in the branch's hlx.hcl.
        if [ -z "$NOMAD_ADDR" ]; then
          echo "::error::The nomad-addr input is empty. A pull request from a fork gets no secrets."
          exit 1
        fi
        "${HLX:-$GITHUB_ACTION_PATH/dist/hlx}" plan --github --ssh "${HLX_SSH:-none}" \
          ${HLX_ALLOW_ENV:+--allow-env "$HLX_ALLOW_ENV"} \
          ${HLX_ENV:+--env "$HLX_ENV"} ${HLX_OUT:+--out "$HLX_OUT"} -- "$HLX_DIR"
