# Everything kafkabench needs, from conda-forge. `make env` builds it in .venv/.
name: kafkabench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - openjdk=21
  - maven
  - openssh
  - pip
  - beautifulsoup4>=4.13
  - boto3>=1.35
  - cryptography>=45
  - fabric>=3.2
  - filelock>=3.16
  - ipykernel>=6.29
  - jupyterlab>=4.2
  - markdown-it-py>=3
  - matplotlib-base>=3.9
  - nbconvert>=7.16
  - numpy>=1.26
  - pandas>=2.2
  - openpyxl>=3.1
  - papermill>=2.6
  - platformdirs>=4
  - psutil>=6
  - pydantic>=2.9
  - rich>=13.9
  - ruamel.yaml>=0.18
  - scipy>=1.13
  - seaborn>=0.13
  - tenacity>=9
  - tqdm>=4.66
  - typer>=0.19
  - weasyprint>=68
  - pip:
      - javaproperties>=0.8
