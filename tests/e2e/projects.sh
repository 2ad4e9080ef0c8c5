# shellcheck shell=sh disable=SC2016
# Makes a small project in each of four languages, with a test.
mkdir -p node/dep python rust/src c

echo '{"name":"dep","version":"1.0.0"}' >node/dep/package.json
echo 'module.exports = 2' >node/dep/index.js
echo '{"scripts":{"test":"node test.js"}}' >node/package.json
echo 'require("assert").equal(require("dep"), 2)' >node/test.js

printf '%s\n' 'import setuptools, unittest' 'class A(unittest.TestCase):' '    def test(self): self.assertIn(".venv", setuptools.__file__)' >python/test_a.py

printf '%s\n' '[package]' 'name = "a"' 'edition = "2021"' >rust/Cargo.toml
echo 'fn main() {} #[test] fn runs() { assert_eq!(main(), ()) }' >rust/src/main.rs

printf '%s\n' 'AC_INIT([a], [1])' AC_PROG_CC 'AC_CONFIG_FILES([Makefile])' AC_OUTPUT >c/configure.ac
printf 'check: a\n\t./a\n' >c/Makefile.in
echo 'int main(void) { return 0; }' >c/a.c
