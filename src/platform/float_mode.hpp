// The floating-point mode that every result assumes.
#pragma once

#include <cstdint>

namespace widrow::detail {

/// While it lives, the thread rounds to nearest, keeps subnormals and traps nothing. The host's
/// floating-point mode and flags come back afterwards.
class StandardFloatMode {
 public:
  StandardFloatMode() : host_(get()) {
    if ((host_ & ~sticky_flags) != standard) set(standard);
  }
  ~StandardFloatMode() { set(host_); }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
#ifdef __x86_64__
  // The x87 control word, above MXCSR. strtod rounds by it, and OpenBLAS has x87 code.
  static constexpr std::uint64_t standard = 0x037F'00001F80;
  static constexpr std::uint64_t sticky_flags = 0x3F;
  static std::uint16_t x87_control() {
    std::uint16_t control = 0;
    asm volatile("fnstcw %0" : "=m"(control));
    return control;
  }
  static std::uint64_t get() {
    return std::uint64_t{x87_control()} << 32 | __builtin_ia32_stmxcsr();
  }
  static void set(std::uint64_t mode) {
    const auto vector_mode = static_cast<unsigned>(mode);
    asm volatile("ldmxcsr %0" : : "m"(vector_mode) : "memory");  // quicker than comparing first
    const auto control = static_cast<std::uint16_t>(mode >> 32);
    // A flag left raised would trap as soon as it is unmasked.
    if (control != x87_control()) asm volatile("fnclex\n\tfldcw %0" : : "m"(control) : "memory");
  }
#elif defined(__aarch64__)
  static constexpr std::uint64_t standard = 0;
  static constexpr std::uint64_t sticky_flags = 0xFFFFFFFF;  // FPSR, below FPCR
  static std::uint64_t get() {
    std::uint64_t control = 0;
    std::uint64_t status = 0;
    asm volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(control), "=r"(status) : : "memory");
    return control << 32 | status;
  }
  static void set(std::uint64_t mode) {
    if (mode == get()) return;
    asm volatile("msr fpcr, %0\n\tmsr fpsr, %1"
                 :
                 : "r"(mode >> 32), "r"(mode & sticky_flags)
                 : "memory");
  }
#else
#error "widrow sets the floating-point mode on x86-64 and AArch64 only"
#endif

  std::uint64_t host_;
};

}  // namespace widrow::detail
