plain:
- день 😀
- 1.2.3
- a:b
- C:\new
other types:
- 'no'
- 'Off'
- '~'
- '1e3'
- '0o17'
- '1_000'
- '12:30'
- '2026-01-01'
- '<<'
- '='
indicators:
- '- a'
- '*a'
- '{{a}}'
- 'a: b'
blocks:
- |
  a

    b
- |2-
   a
  b
- |-
  word word word word word word word word word word word word word word word word word word word word word word word word word 
escapes:
- "\e[0m\0\a\N\L\uFEFF"
- "a\r\nb"
numbers:
- 1
- 1.5
- 1.0e+17
- true
- null
nesting:
- []
- {}
- - - 1
    - 2
- a:
    b:
    - 1
