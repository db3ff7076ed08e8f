name: CI
on: [push, pull_request]
permissions:
  contents: read

jobs:
  wheels:
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        include:
          - {target: test, python: "3.11"}
          - {target: test-kilted, python: "3.11"}
          - {target: test-lowest, python: "3.10"}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make ${{ matrix.target }}

  colcon:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: docker build -t pol_stereo_ros .
      - run: >
          docker run --rm --shm-size 2g -e ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST pol_stereo_ros
          python -m colcon test --return-code-on-test-failure --event-handlers console_direct+ --pytest-args test/ros
