# The recipes name actions by tag, to stay readable. This repository's own workflows pin commits.
rules:
  unpinned-uses:
    config:
      policies:
        actions/*: ref-pin
        OWNER/flipgate/*: ref-pin
        "*": hash-pin
