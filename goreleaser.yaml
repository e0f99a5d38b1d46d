version: 2
project_name: leaderexec

before:
  hooks:
    - mkdir -p bin/completions
    - sh -c 'for shell in bash zsh fish; do CGO_ENABLED=0 go run . completion $shell >bin/completions/leaderexec.$shell; done'

builds:
  - env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    # Leaves out the flag parser's Markdown renderer, which only slows the start.
    tags: [urfave_cli_no_docs]
    ldflags: ["-s -w -X leaderexec/internal/cli.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - files:
      - README.md
      - CHANGELOG.md
      - docs
      - { src: bin/completions/*, dst: completions, strip_parent: true }
      - { src: packaging/kubectl/*, dst: ., strip_parent: true }
      - { src: packaging/helm/*, dst: helm, strip_parent: true }

checksum:
  name_template: checksums.txt

nfpms:
  - formats: [deb, rpm]
    description: Run exactly one copy of a command, using a Lease in Kubernetes, PostgreSQL or a file
    maintainer: leaderexec maintainers
    contents:
      - { src: packaging/kubectl/*, dst: /usr/bin/ }
      - { src: packaging/helm/plugin.yaml, dst: /usr/share/leaderexec/helm/plugin.yaml }
      - { src: docs/leaderexec.1, dst: /usr/share/man/man1/leaderexec.1 }
      - { src: bin/completions/leaderexec.bash, dst: /usr/share/bash-completion/completions/leaderexec }
      - { src: bin/completions/leaderexec.zsh, dst: /usr/share/zsh/vendor-completions/_leaderexec, packager: deb }
      - { src: bin/completions/leaderexec.zsh, dst: /usr/share/zsh/site-functions/_leaderexec, packager: rpm }
      - { src: bin/completions/leaderexec.fish, dst: /usr/share/fish/vendor_completions.d/leaderexec.fish }

# Set IMAGE to the repository to push to.
dockers:
  - goarch: amd64
    use: buildx
    image_templates: ['{{ envOrDefault "IMAGE" "leaderexec" }}:{{ .Version }}-amd64']
    build_flag_templates: [--platform=linux/amd64]
  - goarch: arm64
    use: buildx
    image_templates: ['{{ envOrDefault "IMAGE" "leaderexec" }}:{{ .Version }}-arm64']
    build_flag_templates: [--platform=linux/arm64]

docker_manifests:
  - name_template: '{{ envOrDefault "IMAGE" "leaderexec" }}:{{ .Version }}'
    image_templates:
      - '{{ envOrDefault "IMAGE" "leaderexec" }}:{{ .Version }}-amd64'
      - '{{ envOrDefault "IMAGE" "leaderexec" }}:{{ .Version }}-arm64'

changelog:
  use: git
