"""The groups of methods that `ModuleLogic` combines, one module for each."""
