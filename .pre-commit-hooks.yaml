- id: loopx-prove
  name: loopx prove
  description: Judge what is about to be pushed, and whether its tests were gamed.
  entry: loopx prove --pre-push
  language: python
  stages: [pre-push]
  minimum_pre_commit_version: "3.2.0"
  pass_filenames: false
  always_run: true
