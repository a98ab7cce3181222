- id: rss-fmt
  name: rss fmt
  description: Rewrite RSS policies in the one style.
  entry: rss fmt
  language: python
  files: \.rss$
  require_serial: true

- id: rss-check
  name: rss check
  description: Report the errors and warnings of RSS policies.
  entry: rss check
  language: python
  files: \.rss$
  require_serial: true # A file that another imports is judged as part of that one.

- id: rss-test
  name: rss test
  description: Run the cases of RSS policies. Give their folders as `args`.
  entry: rss test
  args: [cases]
  language: python
  files: \.(rss|json|jsonl|ndjson)$
  pass_filenames: false
