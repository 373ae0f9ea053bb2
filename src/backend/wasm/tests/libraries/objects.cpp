#include <map>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

static std::string events = "constructed";

struct Base {
    virtual ~Base() { events += " destroyed"; }
};
struct Derived : Base {};

extern "C" const char *unwind() {
    try {
        std::unique_ptr<Base> object(new Derived);
        events += dynamic_cast<Derived *>(object.get()) ? " cast" : "";
        // The library throws this one, and we catch it by its base.
        std::stoi("x");
    } catch (const std::logic_error &error) {
        std::ostringstream text;
        text << ' ' << error.what() << ' ' << std::map<int, double>{{1, 2.5}}.at(1);
        events += text.str();
    }
    return events.c_str();
}

extern "C" int throw_many(int count) {
    int caught = 0;
    while (count--) {
        try {
            std::vector<int>().at(1);
        } catch (...) {
            caught++;
        }
    }
    return caught;
}

extern "C" void escape() { throw 1; }

// The linker both imports and exports an inline function.
struct Counter {
    int twice(int number) { return 2 * number; }
};

extern "C" int call_inline_member(int number) {
    int (Counter::*volatile member)(int) = &Counter::twice;
    return (Counter().*member)(number);
}
