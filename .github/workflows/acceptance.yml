# Runs "idlegrid accept" on real Windows and Ubuntu. docs/acceptance.md says what it checks.
name: Acceptance

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      outside:
        description: A HOST:PORT that the runners can reach, and that a task must not
        required: false

permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: sudo apt-get update && sudo apt-get install --yes msitools wixl rpm
      - run: npm ci
      - run: npm run package -- win-x64 linux-x64
      - run: npm pack --pack-destination release
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: |
            release/*.msi
            release/*.deb
            release/*.tgz

  accept:
    needs: package
    strategy:
      fail-fast: false
      matrix:
        os: [windows-2022, windows-2025, ubuntu-22.04, ubuntu-24.04]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    env:
      OUTSIDE: ${{ inputs.outside }}
    steps:
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - run: npm install --global ./idlegrid-*.tgz
      - if: runner.os == 'Windows'
        run: idlegrid accept ./*.msi ${OUTSIDE:+--outside "$OUTSIDE"}
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo env "PATH=$PATH" idlegrid accept ./*.deb ${OUTSIDE:+--outside "$OUTSIDE"}
      - if: failure() && runner.os == 'Windows'
        shell: pwsh
        run: |
          Get-WinEvent -LogName Application -MaxEvents 200 |
            Where-Object ProviderName -Like 'Idlegrid*' |
            ForEach-Object { $_.Properties.Value }
          Get-Content "$env:TEMP/idlegrid-*.log" -Tail 300
