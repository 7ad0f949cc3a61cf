"""Machine code for the host's processor, by way of LLVM.

Rows go through in blocks that fit the cache. For each block a *reader* checks each column and puts
it in a slot of scratch memory, the *stages* compute from slot to slot with vector instructions, and
a *writer* copies each result out. Only the stages depend on the rules:

    schedule   cuts a graph into stages, and gives a slot to whatever crosses between them
    stages     writes them as LLVM IR; `lanes` has each kind of unit, `elementary` exp and log
    abreast    takes a block through each exp, log and decimal; `loops` repeats a loop's body
    jit        the text of a function; `library` compiles it
    columns    describes columns where they lie; `readers` has the code that reads and writes them
    driver     the loop over blocks; `objects` does the same for one case in a dict
    kernel     ties these together

The IR is built from unit ids, floats and addresses. No text of a rule file reaches it.
"""
