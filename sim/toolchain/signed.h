// Verilator extends a sign with four instructions, which is half of the time of an integer PE. These
// functions give the same values, in a form that compilers turn into one instruction or none.
#include "verilated.h"

namespace macc9 {
inline int32_t signed_32(int bits, IData value) { return int32_t(value << (32 - bits)) >> (32 - bits); }
inline int64_t signed_64(int bits, QData value) { return int64_t(value << (64 - bits)) >> (64 - bits); }

inline IData extend_32(int, int bits, IData value) { return signed_32(bits, value); }
inline QData extend_64(int, int bits, QData value) { return signed_64(bits, value); }
inline IData multiply_32(int bits, IData a, IData b) { return extend_32(32, bits, a) * extend_32(32, bits, b); }
inline QData multiply_64(int bits, QData a, QData b) { return extend_64(64, bits, a) * extend_64(64, bits, b); }
inline IData is_greater(int bits, IData a, IData b) { return signed_32(bits, a) > signed_32(bits, b); }
inline IData is_less(int bits, IData a, IData b) { return signed_32(bits, a) < signed_32(bits, b); }
}

#define VL_EXTENDS_II macc9::extend_32
#define VL_EXTENDS_QI macc9::extend_64
#define VL_EXTENDS_QQ macc9::extend_64
#define VL_MULS_III macc9::multiply_32
#define VL_MULS_QQQ macc9::multiply_64
#define VL_GTS_III macc9::is_greater
#define VL_LTS_III macc9::is_less
