"""The inference tables again with AVX-512 turned off, as on a processor that has only AVX2."""

import subprocess
import sys

import llvmlite.binding as llvm


def main():
    # rulelang reads the processor's features when it is imported, so this needs a new process.
    subprocess.run([sys.executable, __file__], check=True)


if __name__ == "__main__":
    features = llvm.get_host_cpu_features()
    features.update({name: False for name in features if name.startswith(("avx512", "avx10"))})
    llvm.get_host_cpu_features = lambda: features

    import defuzzifying
    import inference

    inference.main()
    defuzzifying.main()
