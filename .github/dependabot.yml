version: 2
updates:
  - package-ecosystem: pip
    directory: /
    schedule:
      interval: weekly
    groups:
      # Messages depend on PyYAML's output, so its update is judged alone, by the golden files.
      libraries:
        patterns: ["*"]
        exclude-patterns: [pyyaml]
  - package-ecosystem: github-actions
    directory: /
    schedule:
      interval: weekly
  - package-ecosystem: docker
    directory: /
    schedule:
      interval: weekly
