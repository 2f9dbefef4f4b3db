from tests.testbed import releases

debian, pytest_generate_tests = releases.debian, releases.pytest_generate_tests
