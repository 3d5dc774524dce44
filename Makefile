types:
	mkdir -p build/typed/macc9
	for part in golden hw sim cli; do ln -sfn ../../../$$part build/typed/macc9/$$part; done
	MYPYPATH=build/typed .venv/bin/mypy -p macc9
