name: hlx
description: Show what a pull request would change in a Nomad cluster, and apply it once it is merged.
branding:
  icon: git-pull-request
  color: green

inputs:
  command:
    description: "`plan` or `apply`."
    default: plan
  nomad-addr:
    description: Nomad's address. The token is sent nowhere else.
    required: true
  nomad-token:
    description: A token with the policy that `hlx token policy plan` (or `apply`) prints.
    default: ""
  dir:
    description: The folder.
    default: "."
  env:
    description: An env block of hlx.hcl, or several, as in `staging,prod`.
    default: ""
  allow-env:
    description: A glob for the environment variables that templates may read.
    default: ""
  vars:
    description: Job inputs, one NAME=VALUE to a line.
    default: ""
  pin:
    description: With apply, keep `vars` in the cluster, so that reconcile uses them too.
    default: "false"
  atomic:
    description: With apply, undo the run if any of it fails.
    default: "false"
  plan:
    description: With apply, do exactly what this saved plan holds.
    default: ""
  out:
    description: With plan, save the plan to this file.
    default: ""
  ssh:
    description: SSH hops to reach Nomad through. The branch's own ssh block is never used.
    default: none
  github-token:
    description: Posts the comment. Leave it empty for no comment.
    default: ${{ github.token }}
  hlx:
    description: The path of an hlx to use. By default the action fetches its own release, or builds itself if it is not at one.
    default: ""

outputs:
  changes:
    description: How many changes the plan has.
    value: ${{ steps.plan.outputs.changes }}

runs:
  using: composite
  steps:
    - name: Get hlx
      id: get
      if: inputs.hlx == ''
      shell: bash
      env:
        HLX_REPOSITORY: ${{ github.action_repository }}
        HLX_REF: ${{ github.action_ref }}
      run: |
        # 44 means that there is no such release. A binary that fails its checksum must fail the job.
        status=44
        if [[ -n "$HLX_REPOSITORY" && "$HLX_REF" == v[0-9]* ]]; then
          status=0
          HLX_RELEASE_URL="$GITHUB_SERVER_URL/$HLX_REPOSITORY/releases/download/$HLX_REF" \
            sh "$GITHUB_ACTION_PATH/scripts/install.sh" "$GITHUB_ACTION_PATH/dist" || status=$?
        fi
        [ "$status" = 44 ] || exit "$status"
        cd "$GITHUB_ACTION_PATH" && npm run build

    - name: Run hlx
      id: plan
      shell: bash
      env:
        HLX: ${{ inputs.hlx }}
        HLX_COMMAND: ${{ inputs.command }}
        HLX_VARS: ${{ inputs.vars }}
        HLX_PIN: ${{ inputs.pin }}
        HLX_ATOMIC: ${{ inputs.atomic }}
        HLX_PLAN: ${{ inputs.plan }}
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
        # To read `atomic: yes` as false would deploy with no undo.
        for switch in "atomic=$HLX_ATOMIC" "pin=$HLX_PIN"; do
          if [[ ! "${switch#*=}" =~ ^(true|false|)$ ]]; then
            echo "::error::The ${switch%%=*} input must be true or false."
            exit 1
          fi
        done
        case "$HLX_COMMAND" in
          plan) flags=(--github ${HLX_OUT:+--out "$HLX_OUT"}) ;;
          apply)
            flags=(--yes --lock-timeout 20m ${HLX_PLAN:+--plan "$HLX_PLAN"})
            if [ "$HLX_ATOMIC" = true ]; then flags+=(--atomic); fi
            if [ "$HLX_PIN" = true ]; then flags+=(--pin); fi
            ;;
          *)
            echo "::error::The command input must be plan or apply."
            exit 1
            ;;
        esac
        while IFS= read -r line; do
          if [ -n "$line" ]; then flags+=(--var "$line"); fi
        done <<<"$HLX_VARS"
        "${HLX:-$GITHUB_ACTION_PATH/dist/hlx}" "$HLX_COMMAND" "${flags[@]}" --ssh "${HLX_SSH:-none}" \
          ${HLX_ALLOW_ENV:+--allow-env "$HLX_ALLOW_ENV"} ${HLX_ENV:+--env "$HLX_ENV"} -- "$HLX_DIR"
