def pytest_generate_tests(metafunc):
    """A test that takes `corpus_model` runs once for each exported model."""
    if "corpus_model" in metafunc.fixturenames:
        models = sorted((metafunc.config.getoption("--shared").resolve() / "corpus/onnx").glob("*.onnx"))
        metafunc.parametrize("corpus_model", models, ids=[model.stem for model in models])
