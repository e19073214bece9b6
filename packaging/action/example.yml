# A workflow that uses the action. In another repository, write OWNER/weir@COMMIT in place of "./".
name: test
on: pull_request
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    defaults:
      run:
        shell: weir-shell {0}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./
        with:
          mode: enforce
          allow: preset:npm
          env: NODE_ENV
          outputs: version
      - run: npm ci
      - run: npm test
        env:
          NODE_ENV: test
      - id: package
        run: echo "version=$(node -p 'require("./package.json").version')" >>"$GITHUB_OUTPUT"
      - id: weir
        if: always()
        uses: ./
        with:
          stage: report
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: weir-${{ steps.package.outputs.version }}
          path: ${{ steps.weir.outputs.results }}
